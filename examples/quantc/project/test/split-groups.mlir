// RUN: quantc-opt %s --init-compiler="arch=%arch%" --split-groups | FileCheck %s
// REQUIRES: arch-q1 || arch-q2

// CHECK-LABEL: @remainder
// CHECK: qc.fully_connected {{.*}} {first_row = 0 : i64} {{.*}} -> tensor<64x8xf32>
// CHECK: qc.fully_connected {{.*}} {first_row = 64 : i64} {{.*}} -> tensor<36x8xf32>
// CHECK: qc.concat
func.func @remainder(%x: tensor<100x16xf32>, %w: tensor<16x8xf32>) -> tensor<100x8xf32> {
  %0 = qc.fully_connected %x, %w {first_row = 0} : (tensor<100x16xf32>, tensor<16x8xf32>) -> tensor<100x8xf32>
  return %0 : tensor<100x8xf32>
}
