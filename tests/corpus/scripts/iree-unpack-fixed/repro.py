"""An unpack of dynamic sizes, decomposed through the bindings."""
from iree.compiler import ir, passmanager

SOURCE = """
func.func @unblock(%tiles: tensor<1x1x4x?xi32>, %plain: tensor<7x3xi32>, %height: index) -> tensor<7x3xi32> {
  %u = tensor.unpack %tiles inner_dims_pos = [1, 0] inner_tiles = [4, %height] into %plain : tensor<1x1x4x?xi32> -> tensor<7x3xi32>
  return %u : tensor<7x3xi32>
}
"""
PASSES = "builtin.module(func.func(iree-codegen-decompose-pack-unpack-ops))"
with ir.Context():
    module = ir.Module.parse(SOURCE)
    passmanager.PassManager.parse(PASSES).run(module.operation)
