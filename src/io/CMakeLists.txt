ndwire_layer(io USES ndwire_format)
