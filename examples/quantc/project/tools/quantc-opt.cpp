#include "llvm/Support/CommandLine.h"
#include "mlir/IR/AsmState.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"
#include "quantc/Passes.h"

namespace quantc {
#define GEN_PASS_REGISTRATION
#include "quantc/Passes.h.inc"
} // namespace quantc

using namespace mlir;
using namespace quantc;

static void buildPipeline(OpPassManager &pm) {
  pm.addPass(createInitCompiler());
  pm.addPass(createSymbolDCEPass());

  OpPassManager &early = pm.nest<func::FuncOp>();
  early.addPass(createCanonicalizerPass());
  early.addPass(createDecomposeUnpack());
  early.addPass(createPromoteScales());
  early.addPass(createConvertMatmulToFc());
  early.addPass(createSplitGroups());
  early.addPass(createUnrollGroupQuantize());
  pm.addPass(createVerifyLocations());

  OpPassManager &late = pm.nest<func::FuncOp>();
  late.addPass(createCSEPass());
  late.addPass(createUnrollFullyConnected());
  late.addPass(createCanonicalizerPass());
  late.addPass(createConvertFcToConv());
  pm.addPass(createVerifyLocations());

  pm.addNestedPass<func::FuncOp>(createAssignEngines());
}

// Under QUANTC_NEEDS_ARCH, the tool picks its target before it registers any pass, as the tools of
// some hardware compilers do. Its help then lists no passes, and it does not start without one.
static bool selectArch(int argc, char **argv) {
  static llvm::cl::opt<std::string> arch("arch", llvm::cl::desc("The target"));
  int given = 0;
  for (StringRef word : ArrayRef(argv + 1, argv + argc)) {
    if (word.starts_with("--help")) {
      registerAsmPrinterCLOptions();
      registerMLIRContextCLOptions();
      registerPassManagerCLOptions();
      llvm::cl::ParseCommandLineOptions(argc, argv, "quantc optimizer\nAvailable Dialects: qc\n");
    }
    given += word.starts_with("--arch=") || word.starts_with("--init-compiler=");
  }
  if (given != 1)
    llvm::errs() << "Give the target once, with --arch or --init-compiler\n";
  return given == 1;
}

int main(int argc, char **argv) {
  if (std::getenv("QUANTC_NEEDS_ARCH") && !selectArch(argc, argv))
    return 1;
  registerCanonicalizerPass();
  registerCSEPass();
  registerSymbolDCEPass();
  registerQuantcPasses();
  PassPipelineRegistration<>("quantc-pipeline", "Compile a model", buildPipeline);

  DialectRegistry registry;
  registry.insert<QuantcDialect, func::FuncDialect, tensor::TensorDialect>();
  return asMainReturnCode(MlirOptMain(argc, argv, "quantc optimizer\n", registry));
}
