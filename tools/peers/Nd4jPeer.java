// Real ND4J, driven line by line. A command is words separated by tabs; so is
// its answer, which starts with "ok" or "error". See nd4j.py.

import com.google.flatbuffers.FlatBufferBuilder;
import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.BufferedReader;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.nd4j.autodiff.samediff.SDVariable;
import org.nd4j.autodiff.samediff.SameDiff;
import org.nd4j.autodiff.samediff.VariableType;
import org.nd4j.graph.FlatArray;
import org.nd4j.linalg.api.buffer.DataType;
import org.nd4j.linalg.api.ndarray.INDArray;
import org.nd4j.linalg.factory.Nd4j;
import org.nd4j.linalg.indexing.INDArrayIndex;
import org.nd4j.linalg.indexing.NDArrayIndex;

public final class Nd4jPeer {
  private static final Map<String, INDArray> arrays = new LinkedHashMap<>();

  // Each item ends with a comma, so that one empty string differs from none.
  private static String[] items(String list) {
    String[] parts = list.split(",", -1);
    return Arrays.copyOf(parts, parts.length - 1);
  }

  private static long[] longs(String list) {
    return Arrays.stream(items(list)).mapToLong(Long::parseLong).toArray();
  }

  private static String list(List<?> values) {
    return values.stream().map(value -> value + ",").collect(Collectors.joining());
  }

  // The values are in C order, and strings are in hexadecimal UTF-8.
  private static INDArray make(DataType type, char order, long[] shape, String values) {
    if (type == DataType.UTF8) {
      List<String> strings = new ArrayList<>();
      for (String hex : items(values)) {
        strings.add(new String(HexFormat.of().parseHex(hex), StandardCharsets.UTF_8));
      }
      return shape.length == 0 ? Nd4j.scalar(strings.get(0)) : Nd4j.create(strings, shape, 'c');
    }
    if (values.isEmpty()) return shape.length == 0 ? Nd4j.empty(type) : Nd4j.create(type, shape);
    INDArray flat =
        type.isFPType()
            ? Nd4j.createFromArray(
                Arrays.stream(items(values)).mapToDouble(Double::parseDouble).toArray())
            : Nd4j.createFromArray(longs(values));
    return flat.castTo(type).reshape('c', shape).dup(order);
  }

  private static String show(INDArray array) {
    DataType type = array.dataType();
    List<Object> values = new ArrayList<>();
    if (type == DataType.UTF8) {
      for (long i = 0; i < array.length(); ++i) {
        values.add(HexFormat.of().formatHex(array.getString(i).getBytes(StandardCharsets.UTF_8)));
      }
    } else if (!array.isEmpty()) {
      INDArray wide = array.castTo(type.isFPType() ? DataType.DOUBLE : DataType.LONG).dup('c');
      for (long i = 0; i < array.length(); ++i) {
        if (type.isFPType()) {
          values.add(wide.data().getDouble(i));
        } else {
          values.add(wide.data().getLong(i));
        }
      }
    }
    String shape = list(Arrays.stream(array.shape()).boxed().toList());
    return String.join("\t", type.name(), "" + array.ordering(), shape, list(values));
  }

  private static INDArray everyOther(INDArray array) {
    INDArrayIndex[] index = new INDArrayIndex[array.rank()];
    Arrays.setAll(index, axis -> NDArrayIndex.interval(0, 2, array.size(axis)));
    return array.get(index);
  }

  private static void save(String form, Path path, Map<String, INDArray> arrays) throws Exception {
    if (form.equals("graph")) {
      SameDiff graph = SameDiff.create();
      arrays.forEach(
          (name, array) -> {
            if (array.dataType().isFPType() && !array.isEmpty()) {
              graph.var(name, array);
            } else {
              graph.constant(name, array);
            }
          });
      graph.placeHolder("input", DataType.FLOAT, -1, 2).add(graph.placeHolder("x", DataType.FLOAT));
      graph.asFlatFile(path.toFile());
      return;
    }
    try (var out = new DataOutputStream(new BufferedOutputStream(Files.newOutputStream(path)))) {
      for (INDArray array : arrays.values()) {
        if (form.equals("binary")) {
          Nd4j.write(array, out);
        } else {
          var builder = new FlatBufferBuilder((int) array.length() * 4 + 1024);
          builder.finish(array.toFlatArray(builder));
          ByteBuffer bytes = builder.dataBuffer();
          out.write(bytes.array(), bytes.position(), bytes.remaining());
        }
      }
    }
  }

  private static void load(String form, Path path) throws Exception {
    if (form.equals("graph")) {
      for (SDVariable variable : SameDiff.fromFlatFile(path.toFile()).variables()) {
        boolean stored = variable.isConstant() || variable.getVariableType() == VariableType.VARIABLE;
        if (stored) arrays.put(variable.name(), variable.getArr());
      }
    } else if (form.equals("binary")) {
      try (var in = new DataInputStream(new BufferedInputStream(Files.newInputStream(path)))) {
        while (in.available() > 0) arrays.put("" + arrays.size(), Nd4j.read(in));
      }
    } else {
      ByteBuffer bytes = ByteBuffer.wrap(Files.readAllBytes(path));
      arrays.put("" + arrays.size(), Nd4j.createFromFlatArray(FlatArray.getRootAsFlatArray(bytes)));
    }
  }

  private static String run(String[] word) throws Exception {
    long start = System.nanoTime();
    switch (word[0]) {
      case "clear" -> arrays.clear();
      case "make" ->
          arrays.put(
              word[1], make(DataType.valueOf(word[2]), word[3].charAt(0), longs(word[4]), word[5]));
      case "permute" -> {
        int[] axes = Arrays.stream(longs(word[2])).mapToInt(axis -> (int) axis).toArray();
        arrays.put(word[1], arrays.get(word[1]).permute(axes));
      }
      case "every-other" -> arrays.put(word[1], everyOther(arrays.get(word[1])));
      case "save" -> save(word[1], Path.of(word[2]), arrays);
      case "load" -> {
        arrays.clear();
        load(word[1], Path.of(word[2]));
      }
      // A file for each array, named by its position.
      case "save-each" -> {
        int position = 0;
        for (INDArray array : arrays.values()) {
          save(word[1], Path.of(word[2], "" + position++), Map.of("", array));
        }
      }
      case "load-each" -> {
        arrays.clear();
        for (int i = 0; i < Integer.parseInt(word[3]); ++i) load(word[1], Path.of(word[2], "" + i));
      }
      case "names" -> {
        return String.join("\t", arrays.keySet());
      }
      case "show" -> {
        return show(arrays.get(word[1]));
      }
      default -> throw new IllegalArgumentException("no command " + word[0]);
    }
    return Long.toString(System.nanoTime() - start);
  }

  public static void main(String[] arguments) throws Exception {
    var in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = in.readLine()) != null; ) {
      try {
        System.out.println("ok\t" + run(line.split("\t", -1)));
      } catch (Exception error) {
        System.out.println("error\t" + error.toString().replace('\n', ' '));
      }
    }
  }
}
