"""`Graph` and `HeteroGraph`: a topology with the tensors that travel with it."""
