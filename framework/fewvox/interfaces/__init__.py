"""What a plugin implements, and the arrays that it is handed."""
