"""Inside a trace: which sentence moves a reader, which decides the source's answer, and whether the trace matters."""
