"""Find the cheapest point of a large space in few evaluations. Nothing here touches a machine."""
