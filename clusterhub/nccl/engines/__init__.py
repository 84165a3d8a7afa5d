"""What to run. Both engines print nccl-tests' table, so one parser reads them."""
