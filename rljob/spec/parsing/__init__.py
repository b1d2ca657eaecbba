"""From the text of a manifest to its model, by the rules of kubectl."""
