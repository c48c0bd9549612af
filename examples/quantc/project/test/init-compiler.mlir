// RUN: quantc-opt %s --init-compiler="arch=%arch%" | FileCheck %s
// REQUIRES: arch-q2

// CHECK: module attributes {qc.arch = "q2"}
module {}
