"""Everything with state: configs, workdirs, the feature cache, and the loops that run over them. It is private."""
