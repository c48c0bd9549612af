include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Quantc_Dialect : Dialect {
  let name = "qc";
  let cppNamespace = "::quantc";
  let summary = "Quantized tensor ops";
}

class Quantc_Op<string mnemonic, string doc, dag args, Type type = AnyStaticShapeTensor>
    : Op<Quantc_Dialect, mnemonic, [Pure]> {
  let summary = doc;
  let arguments = args;
  let results = (outs type:$result);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
}

defvar Tensor = AnyStaticShapeTensor;
defvar Matrix = 2DTensorOf<[AnyType]>;

def DequantizeOp : Quantc_Op<"dequantize",
    "Scales integer weights, with one row of `scale` for each group of rows",
    (ins Matrix:$weights, Matrix:$scale)>;

def MatmulOp : Quantc_Op<"matmul", "Matrix product", (ins Matrix:$lhs, Matrix:$rhs)>;

def FullyConnectedOp : Quantc_Op<"fully_connected",
    "Matrix product of as many input rows as the result has, starting at `first_row`",
    (ins Matrix:$input, Matrix:$weights, I64Attr:$first_row)>;

def ConvolutionOp : Quantc_Op<"convolution", "Convolves an NHWC image with an HWCF filter",
    (ins Tensor:$image, Tensor:$filter)>;

def AddOp : Quantc_Op<"add", "Elementwise sum", (ins Tensor:$lhs, Tensor:$rhs)>;

def SoftmaxOp : Quantc_Op<"softmax", "Softmax along the last axis", (ins Tensor:$input)>;

def ConvertOp : Quantc_Op<"convert", "Changes the element type", (ins Tensor:$input)>;

def ReshapeOp : Quantc_Op<"reshape", "Changes the shape", (ins Tensor:$input)>;

def SliceOp : Quantc_Op<"slice", "Cuts the result out of the input, along one axis",
    (ins Tensor:$input, I64Attr:$axis, I64Attr:$offset)> {
  let hasFolder = 1;
}

def ConcatOp : Quantc_Op<"concat", "Joins its inputs along the first axis",
    (ins Variadic<Tensor>:$inputs)>;

def ExtractOp : Quantc_Op<"extract", "Reads one element",
    (ins Tensor:$input, DenseI64ArrayAttr:$position), AnyType> {
  let hasFolder = 1;
  let hasVerifier = 1;
}

def PackOp : Quantc_Op<"pack",
    "Cuts the last axis into padded tiles: [..., N] becomes [tiles, ..., tile size]",
    (ins Tensor:$input)> {
  let hasVerifier = 1;
}

def UnpackOp : Quantc_Op<"unpack", "The inverse of qc.pack",
    (ins AnyRankedTensor:$input), AnyRankedTensor>;

def UntileOp : Quantc_Op<"untile", "A DMA that copies packed tiles into `dest`",
    (ins AnyRankedTensor:$input, AnyRankedTensor:$dest), AnyRankedTensor>;
