#include "quantc/Passes.h"

namespace quantc {
#define GEN_PASS_DEF_PROMOTESCALES
#include "quantc/Passes.h.inc"
} // namespace quantc

using namespace mlir;
using namespace quantc;

namespace {

struct PromoteScale : OpRewritePattern<DequantizeOp> {
  using OpRewritePattern::OpRewritePattern;

  LogicalResult matchAndRewrite(DequantizeOp op, PatternRewriter &rewriter) const override {
    RankedTensorType type = typeOf(op.getScale());
    if (!type.getElementType().isBF16())
      return failure();
    Value scale = ConvertOp::create(rewriter, appendLoc(op.getLoc(), "scale_f32"),
                                    type.clone(rewriter.getF32Type()), op.getScale());
    rewriter.modifyOpInPlace(op, [&] { op.getScaleMutable().assign(scale); });
    return success();
  }
};

struct PromoteScalesPass : quantc::impl::PromoteScalesBase<PromoteScalesPass> {
  void runOnOperation() override {
    if (failed(applyGreedily<PromoteScale>(getOperation())))
      signalPassFailure();
  }
};

} // namespace
