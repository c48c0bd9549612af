"""How each kind of compiler is run and watched. Only this folder spells the flags that we add."""
