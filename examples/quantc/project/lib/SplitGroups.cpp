#include "quantc/Passes.h"

namespace quantc {
#define GEN_PASS_DEF_SPLITGROUPS
#include "quantc/Passes.h.inc"
} // namespace quantc

using namespace mlir;
using namespace quantc;

namespace {

/// The accumulators hold this many rows.
constexpr int64_t kGroupRows = 64;

struct SplitRowsIntoGroups : OpRewritePattern<FullyConnectedOp> {
  using OpRewritePattern::OpRewritePattern;

  LogicalResult matchAndRewrite(FullyConnectedOp op, PatternRewriter &rewriter) const override {
    int64_t rows = op.getType().getDimSize(0);
    if (rows <= kGroupRows)
      return failure();

    SmallVector<Value> groups;
    auto addGroup = [&](int64_t first, int64_t size) {
      Location loc = appendLoc(op.getLoc(), "rows_" + Twine(first));
      groups.push_back(FullyConnectedOp::create(rewriter, loc, resized(op, 0, size), op.getInput(),
                                                op.getWeights(), op.getFirstRow() + first));
    };
    for (int64_t first = 0; first < rows; first += kGroupRows)
      addGroup(first, std::min(kGroupRows, rows - first));

    Location loc = appendLoc(op.getLoc(), "joined");
    rewriter.replaceOp(op, ConcatOp::create(rewriter, loc, op.getType(), groups));
    return success();
  }
};

struct SplitGroupsPass : quantc::impl::SplitGroupsBase<SplitGroupsPass> {
  void runOnOperation() override {
    if (failed(applyGreedily<SplitRowsIntoGroups>(getOperation())))
      signalPassFailure();
  }
};

} // namespace
