"""A loop that never runs, around one whose result is unused. XLA's passes are out of reach."""
import jax
import jax.numpy as jnp


@jax.jit
def settle():
    goal = jnp.array([0, 0])

    def step(state):
        jax.lax.fori_loop(0, 3, lambda _, kept: kept, 0)
        return jnp.zeros_like(state)

    return jax.lax.while_loop(lambda state: jnp.any(state != goal), step, goal)


print(settle())
