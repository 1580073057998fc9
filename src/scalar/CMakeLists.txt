ndwire_layer(scalar)
