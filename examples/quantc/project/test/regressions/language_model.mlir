// RUN: quantc-opt %s --quantc-pipeline | FileCheck %s

// The feed-forward block of a quantized language model, over a prompt of 128 tokens,
// and the head that scores the next token.

// CHECK-LABEL: func.func @prefill
// CHECK: qc.convolution
// CHECK-LABEL: func.func @next_token
// CHECK: qc.softmax
module @language_model {
  func.func @prefill(
      %hidden: tensor<128x3072xf32> loc("hidden"),
      %residual: tensor<128x1024xf32> loc("residual"),
      %weights: tensor<3072x1024xi8> loc("down_proj.weights"),
      %scale: tensor<3x1024xf32> loc("down_proj.scale")) -> tensor<128x1024xf32> {
    %0 = qc.dequantize %weights, %scale : (tensor<3072x1024xi8>, tensor<3x1024xf32>) -> tensor<3072x1024xf32> loc("down_proj.dq")
    %1 = qc.matmul %hidden, %0 : (tensor<128x3072xf32>, tensor<3072x1024xf32>) -> tensor<128x1024xf32> loc("down_proj")
    %2 = qc.add %1, %residual : (tensor<128x1024xf32>, tensor<128x1024xf32>) -> tensor<128x1024xf32> loc("skip_connection")
    return %2 : tensor<128x1024xf32> loc("prefill.output")
  } loc("prefill")

  func.func @next_token(
      %states: tensor<128x1024xf32> loc("states"),
      %weights: tensor<1024x4096xi8> loc("lm_head.weights"),
      %scale: tensor<1x4096xbf16> loc("lm_head.scale")) -> tensor<1x4096xf32> {
    %0 = qc.slice %states {axis = 0, offset = 127} : (tensor<128x1024xf32>) -> tensor<1x1024xf32> loc("last_token")
    %1 = qc.dequantize %weights, %scale : (tensor<1024x4096xi8>, tensor<1x4096xbf16>) -> tensor<1024x4096xf32> loc("lm_head.dq")
    %2 = qc.matmul %0, %1 : (tensor<1x1024xf32>, tensor<1024x4096xf32>) -> tensor<1x4096xf32> loc("lm_head")
    %3 = qc.softmax %2 : (tensor<1x4096xf32>) -> tensor<1x4096xf32> loc("probabilities")
    return %3 : tensor<1x4096xf32> loc("next_token.output")
  } loc("next_token")

  func.func private @training_loss(tensor<1x4096xf32>) -> f32 loc("training_loss")
} loc("language_model")
