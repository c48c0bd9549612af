#include "quantc/Passes.h"

using namespace mlir;

Location quantc::appendLoc(Location loc, const Twine &name) {
  MLIRContext *context = loc.getContext();
  return FusedLoc::get(context, {loc, NameLoc::get(StringAttr::get(context, name))});
}

RankedTensorType quantc::typeOf(Value tensor) { return cast<RankedTensorType>(tensor.getType()); }

RankedTensorType quantc::resized(Value tensor, int64_t axis, int64_t size) {
  SmallVector<int64_t> shape(typeOf(tensor).getShape());
  shape[axis] = size;
  return typeOf(tensor).clone(shape);
}

Value quantc::createSlice(OpBuilder &builder, Location loc, Value input, int64_t axis,
                          int64_t offset, int64_t size) {
  return SliceOp::create(builder, loc, resized(input, axis, size), input, axis, offset);
}
