// Only a range analysis shows that the slice has no rows.
func.func @main(%x: tensor<8x4xf32>, %n: index) -> tensor<?x4xf32> {
  %c4 = arith.constant 4 : index loc("four")
  %low = arith.remui %n, %c4 : index loc("low")
  %rows = arith.divui %low, %c4 : index loc("rows")
  %tail = tensor.extract_slice %x[0, 0] [%rows, 4] [1, 1] : tensor<8x4xf32> to tensor<?x4xf32> loc("tail")
  %y = math.exp %tail : tensor<?x4xf32> loc("exp")
  return %y : tensor<?x4xf32> loc("return")
} loc("main")
