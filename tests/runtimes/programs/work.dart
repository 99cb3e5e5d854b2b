// The Dart program that the tests profile. Its argument picks a workload, which starts at the first
// line of input.
import 'dart:convert';
import 'dart:developer';
import 'dart:io';

// An entry point is not optimized away.
@pragma('vm:entry-point')
Object? kept;

@pragma('vm:prefer-inline')
int mix(int n) {
  var sum = 0;
  for (var i = 0; i < n; i++) {
    sum = (sum * 31 + i) & 0xffffff;
  }
  return sum;
}

@pragma('vm:never-inline')
int leaf(int n) => mix(n) + 1;

class Cart {
  @pragma('vm:never-inline')
  int middle(int n) => leaf(n) + 1;
}

@pragma('vm:never-inline')
int outer(Cart cart, int n) => cart.middle(n) + 1;

@pragma('vm:never-inline')
void spin(int n) {
  final cart = Cart();
  while (true) {
    kept = outer(cart, n);
  }
}

// Each turn of these takes about a microsecond.
@pragma('vm:never-inline')
int first(int turns) => leaf(turns * 1000) + 1;

@pragma('vm:never-inline')
int second(int turns) => leaf(turns * 1000) + 2;

@pragma('vm:never-inline')
int third(int turns) => leaf(turns * 1000) + 3;

void switchTags() {
  final (one, two) = (UserTag('one'), UserTag('zwei \u2713'));
  while (true) {
    one.makeCurrent();
    kept = first(700);
    two.makeCurrent();
    kept = second(700);
  }
}

class Small {
  Small(this.next);
  @pragma('vm:entry-point')
  final Object? next;
}

class Large {
  Large(this.a) : b = a, c = a, d = a, e = a, f = a;
  @pragma('vm:entry-point')
  final Object? a, b, c, d, e, f;
}

// Three small objects for each large one, with `pause` turns of a loop between two.
@pragma('vm:never-inline')
void allocate(int count, int pause) {
  for (var i = 0; i < count; i++) {
    kept = i % 4 == 0 ? Large(i) : Small(i);
    leaf(pause);
  }
}

// Runs Dart code, natives, runtime entries and both collectors.
void doEverything() {
  final survivors = List<Object?>.filled(200000, null);
  for (var i = 0; ; i++) {
    survivors[i * 7919 % survivors.length] = Large(List<int>.filled(8, i));
    if (i % 16 == 0) kept = '${i / 7}${DateTime.now().microsecond}';
    leaf(100);
  }
}

Future<Map<String, dynamic>> askVm(Uri service, String request) async {
  final response = await (await HttpClient().getUrl(service.resolve(request))).close();
  final reply = jsonDecode(await utf8.decodeStream(response)) as Map<String, dynamic>;
  return reply['result'] as Map<String, dynamic>;
}

// Prints how many of the VM's own samples hold each of three functions.
Future<void> profileItself() async {
  for (var i = 0; i < 200; i++) {
    kept = first(6000) + second(3000) + third(1000);
  }
  final service = (await Service.getInfo()).serverUri!;
  final isolate = ((await askVm(service, 'getVM'))['isolates'] as List).first['id'] as String;
  final profile = await askVm(
    service,
    'getCpuSamples?isolateId=$isolate&timeOriginMicros=0&timeExtentMicros=${Timeline.now}',
  );
  for (final entry in profile['functions'] as List) {
    if (!'${entry['resolvedUrl']}'.endsWith('work.dart')) continue;
    print('own ${entry['function']['name']}: ${entry['inclusiveTicks']}');
  }
  exit(0);
}

// Prints the microseconds that each round takes.
void timeAllocations() {
  for (var round = 0; ; round++) {
    final watch = Stopwatch()..start();
    allocate(40000000, 0);
    print('round $round: ${watch.elapsedMicroseconds}');
    stdin.readLineSync() ?? exit(0);
  }
}

void main(List<String> arguments) {
  print('ready');
  stdin.readLineSync();
  switch (arguments[0]) {
    case 'tags':
      switchTags();
    case 'everything':
      doEverything();
    case 'allocate':
      allocate(1 << 62, 50000);
    case 'time':
      timeAllocations();
    case 'profile':
      profileItself();
    default:
      spin(int.parse(arguments[0]));
  }
}
