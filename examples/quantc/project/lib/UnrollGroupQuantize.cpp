#include "quantc/Passes.h"

namespace quantc {
#define GEN_PASS_DEF_UNROLLGROUPQUANTIZE
#include "quantc/Passes.h.inc"
} // namespace quantc

using namespace mlir;
using namespace quantc;

namespace {

struct UnrollDequantizeGroups : OpRewritePattern<DequantizeOp> {
  using OpRewritePattern::OpRewritePattern;

  LogicalResult matchAndRewrite(DequantizeOp op, PatternRewriter &rewriter) const override {
    int64_t groups = typeOf(op.getScale()).getDimSize(0);
    int64_t rows = op.getType().getDimSize(0);
    if (groups <= 1 || rows % groups != 0)
      return failure();

    auto cut = [&](Value input, int64_t group) {
      int64_t size = typeOf(input).getDimSize(0) / groups;
      Location loc = appendLoc(input.getLoc(), "slice_" + Twine(group));
      return createSlice(rewriter, loc, input, /*axis=*/0, group * size, size);
    };
    SmallVector<Value> parts;
    for (int64_t group = 0; group < groups; ++group) {
      Value weights = cut(op.getWeights(), group);
      Value scale = cut(op.getScale(), group);
      Location loc = appendLoc(op.getLoc(), "group_" + Twine(group));
      parts.push_back(
          DequantizeOp::create(rewriter, loc, resized(op, 0, rows / groups), weights, scale));
    }
    Location loc = appendLoc(op.getLoc(), "unrolled");
    rewriter.replaceOp(op, ConcatOp::create(rewriter, loc, op.getType(), parts));
    return success();
  }
};

struct UnrollGroupQuantizePass : quantc::impl::UnrollGroupQuantizeBase<UnrollGroupQuantizePass> {
  void runOnOperation() override {
    if (failed(applyGreedily<UnrollDequantizeGroups>(getOperation())))
      signalPassFailure();
  }
};

} // namespace
