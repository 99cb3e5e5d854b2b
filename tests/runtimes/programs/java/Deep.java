import java.io.IOException;

// Works at the end of a recursion, after making the JVM give up the compiled code of its frames.
public class Deep {
  static volatile int sink;
  static volatile boolean stays;
  static volatile Deep worker = new Deep();

  static class Other extends Deep {
    @Override
    int step() {
      return 2;
    }
  }

  int step() {
    return 1;
  }

  static void workApart() throws ReflectiveOperationException {
    if (!stays) return;
    // Compiled code has relied on there being no such class.
    Class.forName("Deep$Other");
    while (stays) sink = sink * 31 + 1;
  }

  static int inner(int depth) throws ReflectiveOperationException {
    if (depth > 0) return descendApart(depth - 1);
    workApart();
    return 0;
  }

  static int descendApart(int depth) throws ReflectiveOperationException {
    return inner(depth) + worker.step();
  }

  public static void main(String[] arguments) throws IOException, ReflectiveOperationException {
    for (int i = 0; i < 20000; i++) sink = descendApart(3);
    System.out.println("ready");
    System.in.read();
    stays = true;
    descendApart(Integer.parseInt(arguments[0]));
  }
}
