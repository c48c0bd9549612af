#include "quantc/Passes.h"

namespace quantc {
#define GEN_PASS_DEF_INITCOMPILER
#include "quantc/Passes.h.inc"
} // namespace quantc

using namespace mlir;
using namespace quantc;

namespace {

struct InitCompilerPass : quantc::impl::InitCompilerBase<InitCompilerPass> {
  using Base::Base;

  void runOnOperation() override {
    const std::string &name = arch;
    if (name != "q1" && name != "q2") {
      emitError(getOperation().getLoc()) << "unknown arch '" << name << "'";
      return signalPassFailure();
    }
    getOperation()->setAttr("qc.arch", StringAttr::get(&getContext(), name));
    if (std::getenv("QUANTC_NEEDS_ARCH"))
      refuseSecondRun();
  }

  void refuseSecondRun() {
    if (getOperation()->hasAttr("qc.initialized")) {
      emitError(getOperation().getLoc()) << "the target is already set";
      return signalPassFailure();
    }
    getOperation()->setAttr("qc.initialized", UnitAttr::get(&getContext()));
  }
};

} // namespace
