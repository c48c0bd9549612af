#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "quantc/Ops.h"

namespace quantc {

#define GEN_PASS_DECL
#include "quantc/Passes.h.inc"

/// The longest reduction that the convolution engine can do.
constexpr int64_t kMaxChannels = 1024;

/// Adds `name` to the trail of rewrites in `loc`.
mlir::Location appendLoc(mlir::Location loc, const llvm::Twine &name);

mlir::RankedTensorType typeOf(mlir::Value tensor);

/// The type of `tensor`, with `size` elements along `axis`.
mlir::RankedTensorType resized(mlir::Value tensor, int64_t axis, int64_t size);

mlir::Value createSlice(mlir::OpBuilder &builder, mlir::Location loc, mlir::Value input,
                        int64_t axis, int64_t offset, int64_t size);

template <typename Pattern> mlir::LogicalResult applyGreedily(mlir::Operation *root) {
  mlir::RewritePatternSet patterns(root->getContext());
  patterns.add<Pattern>(root->getContext());
  return mlir::applyPatternsGreedily(root, std::move(patterns));
}

} // namespace quantc
