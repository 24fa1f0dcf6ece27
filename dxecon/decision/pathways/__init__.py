"""Pathways: rules and nodes, unfolded into trees, and the costs and QALYs along them."""
