#include "quantc/Ops.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace quantc;

#include "quantc/Dialect.cpp.inc"
#define GET_OP_CLASSES
#include "quantc/Ops.cpp.inc"

void QuantcDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "quantc/Ops.cpp.inc"
      >();
}

OpFoldResult SliceOp::fold(FoldAdaptor) {
  if (getInput().getType() == getType())
    return getInput();
  return {};
}

LogicalResult ExtractOp::verify() {
  ArrayRef<int64_t> shape = getInput().getType().getShape(), position = getPosition();
  if (position.size() != shape.size())
    return emitOpError("needs one index for each dimension");
  for (size_t i = 0; i < shape.size(); ++i)
    if (position[i] < 0 || position[i] >= shape[i])
      return emitOpError("has an index out of bounds");
  return success();
}

/// The row-major index of `position` in `shape`.
static int64_t linearize(ArrayRef<int64_t> position, ArrayRef<int64_t> shape) {
  assert(!position.empty() && "expected at least one index");
  int64_t index = position[0];
  for (size_t i = 1; i < position.size(); ++i)
    index = index * shape[i] + position[i];
  return index;
}

OpFoldResult ExtractOp::fold(FoldAdaptor) {
  auto source = getInput().getDefiningOp<tensor::FromElementsOp>();
  if (!source)
    return {};
  return source.getElements()[linearize(getPosition(), source.getType().getShape())];
}

LogicalResult PackOp::verify() {
  ArrayRef<int64_t> from = getInput().getType().getShape(), to = getType().getShape();
  if (from.empty() || to.size() != from.size() + 1 ||
      from.drop_back() != to.drop_front().drop_back())
    return emitOpError("must turn [..., N] into [tiles, ..., tile size]");
  int64_t tiles = to.front(), tileSize = to.back();
  if (tiles * tileSize < from.back())
    return emitOpError("has too few tiles to hold its input");
  return success();
}
