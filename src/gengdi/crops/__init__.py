"""What grows where: from an image and labelled fields to a crop map and planted areas."""
