ndwire_layer(io
  SOURCES
    atomic_file.cc foreign.cc pipeline.cc source.cc
    ndw_archive.cc ndw_array.cc read_arrays.cc read_boxes.cc read_text.cc
    reader.cc scan.cc verify.cc walker.cc
    appender.cc chunk_values.cc container_writer.cc copy_archive.cc plan.cc
    repeated_rows.cc save.cc write_arrays.cc writer.cc
    access.cc find_array.cc read_frames.cc read_slice.cc read_tree.cc read_some.cc
    selection.cc
    array_list.cc edited_tree.cc editor.cc locked_file.cc plan_arrays.cc
    compare.cc compare_arrays.cc read_codes.cc
    lossy_job.cc lossy_plan.cc stored_values.cc
    apply_delta.cc base_arrays.cc checked_reads.cc delta_array.cc plan_delta.cc
    wrapped_archive.cc
    arrived_tree.cc arriving_array.cc capture.cc channel.cc chunk_queue.cc
    decode_views.cc incoming.cc receive.cc send.cc short_path.cc snapshot.cc
  USES ndwire_format
  PRIVATE absl::int128 absl::flat_hash_map absl::flat_hash_set)
