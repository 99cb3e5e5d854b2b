import java.io.IOException;
import java.util.function.IntUnaryOperator;

// Reaches one method through three chains of callers, which take turns every few microseconds.
// The test keeps methods named "*Apart" from being inlined, and "*Slow" from being compiled.
public class Callers {
  static volatile int size = 300;
  static volatile int sink;
  // With three classes, a call goes through the interface's table.
  static final IntUnaryOperator[] CHAINS = {Callers::left, Callers::middle, Callers::right};

  static int workApart(int n) {
    int sum = 0;
    for (int i = 0; i < n; i++) sum = sum * 31 + (sum >> 3) + i;
    return sum;
  }

  static int leftInner(int n) {
    return workApart(6 * n) + 1;
  }

  static int leftApart(int n) {
    return leftInner(n) + 1;
  }

  static int left(int n) {
    return leftApart(n) + 1;
  }

  static int middleApart(int n) {
    return workApart(n) + 2;
  }

  static int middle(int n) {
    return middleApart(n) + 2;
  }

  static int rightInnerSlow(int n) {
    return workApart(n) + 3;
  }

  static int rightSlow(int n) {
    return rightInnerSlow(n) + 3;
  }

  static int right(int n) {
    return rightSlow(n) + 3;
  }

  static void turnApart() {
    for (IntUnaryOperator chain : CHAINS) sink = chain.applyAsInt(size);
  }

  static void spin() {
    while (size > 0) turnApart();
  }

  public static void main(String[] arguments) throws IOException {
    Thread thread = new Thread(Callers::spin, "a-thread-with-a-long-name");
    thread.setDaemon(true);
    System.out.println("ready");
    System.in.read(new byte[80]);
    thread.start();
    System.in.read();
  }
}
