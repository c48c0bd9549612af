// RUN: mlir-opt %s '--pass-pipeline=builtin.module(func.func(canonicalize,cse),duplicate-function-elimination,symbol-dce,func.func(cse),convert-arith-to-llvm)'
func.func private @on_open(%code: i16) -> i16 {
  %r = arith.muli %code, %code : i16
  return %r : i16
}
func.func private @on_close(%code: i16) -> i16 {
  %r = arith.muli %code, %code : i16
  return %r : i16
}
func.func @handlers() -> ((i16) -> i16, (i16) -> i16) {
  %o = func.constant @on_open : (i16) -> i16
  %c = func.constant @on_close : (i16) -> i16
  return %o, %c : (i16) -> i16, (i16) -> i16
}
