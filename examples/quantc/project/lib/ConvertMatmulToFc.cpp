#include "quantc/Passes.h"

namespace quantc {
#define GEN_PASS_DEF_CONVERTMATMULTOFC
#include "quantc/Passes.h.inc"
} // namespace quantc

using namespace mlir;
using namespace quantc;

namespace {

struct MatmulToFullyConnected : OpRewritePattern<MatmulOp> {
  using OpRewritePattern::OpRewritePattern;

  LogicalResult matchAndRewrite(MatmulOp op, PatternRewriter &rewriter) const override {
    Location loc = appendLoc(op.getLoc(), "fc_decomposed");
    rewriter.replaceOp(op, FullyConnectedOp::create(rewriter, loc, op.getType(), op.getLhs(),
                                                    op.getRhs(), /*first_row=*/0));
    return success();
  }
};

struct ConvertMatmulToFcPass : quantc::impl::ConvertMatmulToFcBase<ConvertMatmulToFcPass> {
  void runOnOperation() override {
    if (failed(applyGreedily<MatmulToFullyConnected>(getOperation())))
      signalPassFailure();
  }
};

} // namespace
