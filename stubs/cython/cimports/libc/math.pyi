from math import ceil as ceil
from math import erf as erf
from math import exp as exp
from math import fabs as fabs
from math import floor as floor
from math import hypot as hypot
from math import isnan as isnan
from math import log as log
from math import log2 as log2
from math import sqrt as sqrt

def fmax(x: float, y: float) -> float: ...
def rint(x: float) -> float: ...

INFINITY: float
NAN: float
