import java.util.Comparator;
import java.util.Scanner;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** For each line of input, does a fixed amount of work, and prints its time in ms. */
final class Laps {
  private static int render() {
    return IntStream.range(0, 300)
        .mapToObj(i -> String.format("item-%05d", i))
        .filter(item -> item.matches(".*[13579]"))
        .sorted(Comparator.reverseOrder())
        .collect(Collectors.joining(","))
        .length();
  }

  public static void main(String[] arguments) {
    Scanner input = new Scanner(System.in);
    for (int lap = 0; input.nextLine() != null; ++lap) {
      long start = System.nanoTime();
      long size = 0;
      for (int i = 0; i < 1000; ++i) size += render();
      if (size > 0) System.out.println("lap " + lap + ": " + (System.nanoTime() - start) / 1e6);
    }
  }
}
