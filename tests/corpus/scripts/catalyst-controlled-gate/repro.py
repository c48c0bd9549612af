"""A controlled Hadamard, converted to Pauli product rotations."""

import pennylane as qml

@qml.qjit
@qml.transforms.to_ppr
@qml.qnode(qml.device("null.qubit", wires=2))
def controlled():
    qml.CH([1, 0])
    return qml.expval(qml.Z(1))

controlled()
