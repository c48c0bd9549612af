#include "quantc/Passes.h"

namespace quantc {
#define GEN_PASS_DEF_DECOMPOSEUNPACK
#include "quantc/Passes.h.inc"
} // namespace quantc

using namespace mlir;
using namespace quantc;

namespace {

struct UnpackToDma : OpRewritePattern<UnpackOp> {
  using OpRewritePattern::OpRewritePattern;

  LogicalResult matchAndRewrite(UnpackOp op, PatternRewriter &rewriter) const override {
    RankedTensorType type = op.getType();
    if (type.getRank() == 0 || ShapedType::isDynamic(type.getShape().back()))
      return rewriter.notifyMatchFailure(op, "the DMA needs a static row length");

    // The input's first axis counts tiles, so its other axes are shifted by one.
    SmallVector<Value> sizes;
    if (type.isDynamicDim(0))
      sizes.push_back(
          tensor::DimOp::create(rewriter, appendLoc(op.getLoc(), "batch"), op.getInput(), 1));
    Value dest = tensor::EmptyOp::create(rewriter, appendLoc(op.getLoc(), "dest"), type, sizes);
    rewriter.replaceOp(op, UntileOp::create(rewriter, appendLoc(op.getLoc(), "as_dma"), type,
                                            op.getInput(), dest));
    return success();
  }
};

struct DecomposeUnpackPass : quantc::impl::DecomposeUnpackBase<DecomposeUnpackPass> {
  void runOnOperation() override {
    if (failed(applyGreedily<UnpackToDma>(getOperation())))
      signalPassFailure();
  }
};

} // namespace
