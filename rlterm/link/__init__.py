"""How front ends reach a host. It loads nothing heavy, so that the first screen comes quickly."""
