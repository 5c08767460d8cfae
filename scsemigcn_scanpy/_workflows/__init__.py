"""The order of the steps of each public function."""
