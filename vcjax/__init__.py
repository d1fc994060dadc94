"""Visual concepts and compositional voting: object parts from a frozen vision network."""
