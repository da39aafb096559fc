"""`sedmeta review`: a page on which a person judges detections."""
