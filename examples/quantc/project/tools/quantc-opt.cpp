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

int main(int argc, char **argv) {
  registerCanonicalizerPass();
  registerCSEPass();
  registerSymbolDCEPass();
  registerQuantcPasses();
  PassPipelineRegistration<>("quantc-pipeline", "Compile a model", buildPipeline);

  DialectRegistry registry;
  registry.insert<QuantcDialect, func::FuncDialect, tensor::TensorDialect>();
  return asMainReturnCode(MlirOptMain(argc, argv, "quantc optimizer\n", registry));
}
