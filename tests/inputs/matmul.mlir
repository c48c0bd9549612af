func.func @main(%a: tensor<16x32xf32>, %b: tensor<32x8xf32>) -> tensor<16x8xf32> {
  %z = arith.constant 0.0 : f32 loc("zero")
  %e = tensor.empty() : tensor<16x8xf32> loc("empty")
  %f = linalg.fill ins(%z : f32) outs(%e : tensor<16x8xf32>) -> tensor<16x8xf32> loc("fill")
  %m = linalg.matmul ins(%a, %b : tensor<16x32xf32>, tensor<32x8xf32>) outs(%f : tensor<16x8xf32>) -> tensor<16x8xf32> loc("matmul")
  return %m : tensor<16x8xf32> loc("ret")
} loc("main")
