"""The code that is built into the WebAssembly component. Only `canonical` is also used by the host."""
