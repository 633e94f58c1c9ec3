"""Every public function over a grid of shapes, beside its fastest peer."""
