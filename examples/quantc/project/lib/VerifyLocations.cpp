#include "quantc/Passes.h"

namespace quantc {
#define GEN_PASS_DEF_VERIFYLOCATIONS
#include "quantc/Passes.h.inc"
} // namespace quantc

using namespace mlir;
using namespace quantc;

namespace {

/// Ops that do no work at run time never show in a profile, so they need no name.
bool isExempt(Operation *op) {
  static constexpr StringLiteral suffixes[] = {
      ".constant", ".const", ".const_shape", "return", "yield", ".br", ".cond_br",
      "scf.condition", ".func", ".module", ".alloc", ".alloca", ".alloc_tensor", ".empty",
      ".view", ".subview", ".cast", ".reinterpret_cast", ".shape_cast", ".reshape",
      ".expand_shape", ".collapse_shape"};
  for (StringRef suffix : suffixes)
    if (op->getName().getStringRef().ends_with(suffix))
      return true;
  return isa<UnknownLoc, FileLineColLoc>(op->getLoc());
}

struct VerifyLocationsPass : quantc::impl::VerifyLocationsBase<VerifyLocationsPass> {
  void runOnOperation() override {
    DenseSet<Location> seen;
    int64_t duplicates = 0;
    getOperation()->walk([&](Operation *op) {
      if (!isExempt(op) && !seen.insert(op->getLoc()).second)
        ++duplicates;
    });
    if (duplicates == 0)
      return markAllAnalysesPreserved();
    emitError(getOperation().getLoc()) << "found " << duplicates << " duplicated names";
    signalPassFailure();
  }
};

} // namespace
