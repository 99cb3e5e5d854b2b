import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;

// Loads, runs and unloads copies of one class, so that their methods and code share addresses.
// `even` runs only the copies with even numbers, and `odd` the others.
public class Churn extends ClassLoader {
  public static class Copy0000 implements Runnable {
    static int step(int sum) {
      for (int i = 0; i < 100; i++) sum = sum * 31 + (sum >> 3) + i;
      return sum;
    }

    @Override
    public void run() {
      int sum = 0;
      for (int i = 0; i < 100000; i++) sum = step(sum);
      if (sum == 1) System.out.println();
    }
  }

  Runnable copy(String template, int number) throws ReflectiveOperationException {
    String name = String.format("Copy%04d", number);
    byte[] bytes = template.replace("Copy0000", name).getBytes(StandardCharsets.ISO_8859_1);
    return (Runnable) defineClass(null, bytes, 0, bytes.length).getConstructor().newInstance();
  }

  static void even(Runnable copy) {
    copy.run();
  }

  static void odd(Runnable copy) {
    copy.run();
  }

  public static void main(String[] arguments) throws IOException, ReflectiveOperationException {
    String template;
    try (InputStream file = Churn.class.getResourceAsStream("Churn$Copy0000.class")) {
      byte[] bytes = new byte[file.available()];
      new DataInputStream(file).readFully(bytes);
      template = new String(bytes, StandardCharsets.ISO_8859_1);
    }
    System.out.println("ready");
    System.in.read();
    for (int number = 1; number < 10000; number++) {
      if (number % 2 == 0) {
        even(new Churn().copy(template, number));
      } else {
        odd(new Churn().copy(template, number));
      }
      if (number % 15 == 0) System.gc();
    }
  }
}
