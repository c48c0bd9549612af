// RUN: quantc-opt %s --quantc-pipeline | FileCheck %s

// Two projections whose weights are quantized in 40 groups, with one scale for both.

// CHECK-LABEL: func.func @main
// CHECK: qc.convolution
module @shared_scale {
  func.func @main(
      %x: tensor<1x640xf32> loc("x"),
      %gate: tensor<640x8192xi8> loc("gate.weights"),
      %up: tensor<640x8192xi8> loc("up.weights"),
      %scale: tensor<40x8192xf16> loc("scale")) -> tensor<1x8192xf32> {
    %0 = qc.dequantize %gate, %scale : (tensor<640x8192xi8>, tensor<40x8192xf16>) -> tensor<640x8192xf32> loc("gate.dq")
    %1 = qc.dequantize %up, %scale : (tensor<640x8192xi8>, tensor<40x8192xf16>) -> tensor<640x8192xf32> loc("up.dq")
    %2 = qc.matmul %x, %0 : (tensor<1x640xf32>, tensor<640x8192xf32>) -> tensor<1x8192xf32> loc("gate")
    %3 = qc.matmul %x, %1 : (tensor<1x640xf32>, tensor<640x8192xf32>) -> tensor<1x8192xf32> loc("up")
    %4 = qc.add %2, %3 : (tensor<1x8192xf32>, tensor<1x8192xf32>) -> tensor<1x8192xf32> loc("logits")
    %5 = qc.softmax %4 : (tensor<1x8192xf32>) -> tensor<1x8192xf32> loc("probabilities")
    return %5 : tensor<1x8192xf32> loc("output")
  } loc("main")
} loc("shared_scale")
