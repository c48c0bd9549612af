include "mlir/Pass/PassBase.td"

class FuncPass<string name, string doc> : Pass<name, "mlir::func::FuncOp"> {
  let summary = doc;
}

class ModulePass<string name, string doc> : Pass<name, "mlir::ModuleOp"> {
  let summary = doc;
}

def InitCompiler : ModulePass<"init-compiler", "Record the target in the module"> {
  let options = [Option<"arch", "arch", "std::string", "\"q2\"", "The target: q1 or q2">];
}
def DecomposeUnpack : FuncPass<"decompose-unpack", "Turn unpack ops into DMAs"> {
  let dependentDialects = ["mlir::tensor::TensorDialect"];
}
def PromoteScales : FuncPass<"promote-scales", "Convert narrow scales to f32">;
def ConvertMatmulToFc : FuncPass<"convert-matmul-to-fc", "Turn matmuls into fully-connected ops">;
def SplitGroups : FuncPass<"split-groups", "Split fully-connected ops into groups of rows">;
def UnrollGroupQuantize : FuncPass<"unroll-group-quantize", "Dequantize each group on its own">;
def VerifyLocations : ModulePass<"verify-locations", "Fail if ops share a location">;
def UnrollFullyConnected : FuncPass<"unroll-fully-connected", "Split long reductions">;
def ConvertFcToConv : FuncPass<"convert-fc-to-conv", "Turn fully-connected ops into convolutions">;
def AssignEngines : FuncPass<"assign-engines", "Choose the engine that runs each op">;
