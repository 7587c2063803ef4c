"""What is measured on a strategy's images: reading tasks, and metrics of the images themselves."""
