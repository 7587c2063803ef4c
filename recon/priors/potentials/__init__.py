"""One potential in each file. `recon.Prior("some-name")` finds SomeName in some_name.py."""
