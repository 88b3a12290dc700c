"""Find which tricks help in a text-pair matching competition. The Python interface is `gaic_lab.api`."""
