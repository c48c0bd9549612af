func.func @f(%a: tensor<4xf32>, %v: f32, %i: index) -> (tensor<4xf32>, f32, tensor<4xf32>) {
  %e = tensor.empty() : tensor<4xf32> loc("init")
  %0 = tensor.insert %v into %a[%i] : tensor<4xf32> loc("ins")
  %1 = tensor.extract %a[%i] : tensor<4xf32> loc("ext")
  %2 = tensor.insert %v into %e[%i] : tensor<4xf32> loc("ins2")
  return %0, %1, %2 : tensor<4xf32>, f32, tensor<4xf32> loc("ret")
} loc("f")
