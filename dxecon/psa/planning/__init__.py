"""What a decision costs in each coming year, and which strategies a service has room for."""
