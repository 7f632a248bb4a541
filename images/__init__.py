"""One folder for each image, and mattools/, which is the `mat` command of two of them."""
