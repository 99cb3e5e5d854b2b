import java.io.IOException;
import java.util.ArrayList;

// Spends its time in outer > middle > leaf, or with "allocate", makes garbage.
public class Chain {
  static volatile int size;
  static volatile Object kept;

  static int leaf(int n) {
    int sum = 0;
    for (int i = 0; i < n; i++) sum = sum * 31 + i;
    return sum;
  }

  static int middle(int n) {
    return leaf(n) + 1;
  }

  static int outer(int n) {
    return middle(n) + 1;
  }

  static void allocate() {
    ArrayList<int[]> list = new ArrayList<>();
    for (int i = 0; i < 200000; i++) list.add(new int[4]);
    kept = list;
  }

  static void spin(boolean allocates) {
    while (allocates) allocate();
    while (outer(size) != 0) {}
  }

  public static void main(String[] arguments) throws IOException {
    boolean allocates = arguments[0].equals("allocate");
    if (!allocates) size = Integer.parseInt(arguments[0]);
    System.out.println("ready");
    System.in.read();
    spin(allocates);
  }
}
