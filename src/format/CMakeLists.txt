ndwire_layer(format USES ndwire_codec)
