"""Loading datasets: from built-in downloads, tables, image folders and NumPy files to arrays in memory."""
