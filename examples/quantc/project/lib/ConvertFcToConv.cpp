#include "quantc/Passes.h"

namespace quantc {
#define GEN_PASS_DEF_CONVERTFCTOCONV
#include "quantc/Passes.h.inc"
} // namespace quantc

using namespace mlir;
using namespace quantc;

namespace {

/// The width of the squarest image that has exactly `pixels` pixels.
int64_t imageWidth(int64_t pixels) {
  int64_t width = 0;
  for (int64_t candidate = 1; candidate * candidate <= pixels; ++candidate)
    if (pixels % candidate == 0)
      width = candidate;
  assert(width > 0 && "cannot lay the rows out as an image");
  return width;
}

struct FullyConnectedToConvolution : OpRewritePattern<FullyConnectedOp> {
  using OpRewritePattern::OpRewritePattern;

  LogicalResult matchAndRewrite(FullyConnectedOp op, PatternRewriter &rewriter) const override {
    int64_t channels = typeOf(op.getWeights()).getDimSize(0);
    if (channels > kMaxChannels)
      return rewriter.notifyMatchFailure(op, "left to the DSP");

    int64_t rows = op.getType().getDimSize(0), filters = op.getType().getDimSize(1);
    int64_t width = imageWidth(rows), height = rows / width;
    Location loc = appendLoc(op.getLoc(), "as_convolution");
    auto reshape = [&](Value input, StringRef name, ArrayRef<int64_t> shape) -> Value {
      return ReshapeOp::create(rewriter, appendLoc(loc, name), typeOf(input).clone(shape), input);
    };

    Value window =
        createSlice(rewriter, appendLoc(loc, "window"), op.getInput(), 0, op.getFirstRow(), rows);
    Value image = reshape(window, "image", {1, height, width, channels});
    Value filter = reshape(op.getWeights(), "filter", {1, 1, channels, filters});
    Value result = ConvolutionOp::create(
        rewriter, loc, op.getType().clone({1, height, width, filters}), image, filter);
    rewriter.replaceOp(op, reshape(result, "output", {rows, filters}));
    return success();
  }
};

struct ConvertFcToConvPass : quantc::impl::ConvertFcToConvBase<ConvertFcToConvPass> {
  void runOnOperation() override {
    if (failed(applyGreedily<FullyConnectedToConvolution>(getOperation())))
      signalPassFailure();
  }
};

} // namespace
